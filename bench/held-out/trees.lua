-- Input for lua.sh.
local function grow(depth, name)
    if depth == 0 then
        return {name = name, weigh = function() return #name end}
    end
    local left, right = grow(depth - 1, name .. "l"), grow(depth - 1, name .. "r")
    return {left, right, weigh = function() return left.weigh() + right.weigh() end}
end

local total = 0
for round = 1, 10 do
    total = total + grow(14, tostring(round)).weigh()
    local words = {}
    for word in string.rep("the quick brown fox " .. round .. " ", 4000):gmatch("%S+") do
        words[#words + 1] = word:upper() .. #words % 997
    end
    table.sort(words)
    total = total + #table.concat(words, ",")
end
print(total)
