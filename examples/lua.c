/* nmt as Lua's allocator, with a hard budget for the script. All the while it compares nmt's live
 * bytes with Lua's own count. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static const char script[] =
    "local recent = {}\n"
    "for i = 1, 100000 do recent[i % 5000] = {i, tostring(i), function() return i end} end\n"
    "print(pcall(function() local all = {} while true do all[#all + 1] = {} end end))\n";

static nmt_category category;
static uint64_t comparisons, differences;

static void *allocate(void *unused, void *block, size_t old_bytes, size_t bytes)
{
    (void)unused, (void)old_bytes;
    if (bytes != 0)
        return nmt_realloc(category, block, bytes);
    nmt_free(block);
    return NULL;
}

static void compare(lua_State *lua, lua_Debug *unused)
{
    (void)unused;
    nmt_stats stats;
    nmt_category_stats(category, &stats);
    uint64_t own_count = (uint64_t)lua_gc(lua, LUA_GCCOUNT) * 1024 + lua_gc(lua, LUA_GCCOUNTB);
    comparisons++;
    differences += stats.live_bytes != own_count;
}

int main(void)
{
    category = nmt_category_get("lua");
    if (nmt_budget_set_hard(category, 8 << 20) != NMT_OK)
        return 1; /* the script would never end */

    lua_State *lua = lua_newstate(allocate, NULL);
    luaL_openlibs(lua);
    lua_sethook(lua, compare, LUA_MASKCOUNT, 10);
    int status = luaL_dostring(lua, script);
    lua_close(lua);

    nmt_stats stats;
    nmt_category_stats(category, &stats);
    printf("%" PRIu64 " bytes left; %" PRIu64 " comparisons, %" PRIu64 " differences\n",
           stats.live_bytes, comparisons, differences);
    return status;
}
