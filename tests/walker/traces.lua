-- Allocates from two of LuaJIT's traces, one of which spills many values to the stack.
local ffi = require("ffi")
ffi.cdef("void *malloc(size_t); void *calloc(size_t, size_t);")
local ROUNDS = 10000

for _ = 1, ROUNDS do
    ffi.C.malloc(1000)
end

local function spill()
    local a, b, c, d, e, f, g, h, j, k, l, m = 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 1, 2, 3
    for i = 1, ROUNDS do
        a, b, c, d, e, f, g, h, j, k, l, m =
            b + i, c + i, d + i, e + i, f + i, g + i, h + i, j + i, k + i, l + i, m + i, a + i
        ffi.C.calloc(1, 3000)
    end
    return a + b + c + d + e + f + g + h + j + k + l + m
end
assert(coroutine.wrap(spill)() > 0)
