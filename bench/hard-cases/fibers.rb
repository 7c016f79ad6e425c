# Input for fibers.sh. Each nested block of a C iterator adds frames to the fiber's native stack.
def nest(depth, &work)
  depth.zero? ? work.call : [depth].each { nest(depth - 1, &work) }
end

workers = Array.new(200) do |number|
  Fiber.new do
    nest(number % 12) do
      loop { Fiber.yield(Array.new(10) { |field| "#{number}:#{field}," * 12 }.join.upcase.size) }
    end
  end
end
puts Array.new(300) { workers.sum(&:resume) }.sum
