-- Every operation of the Valkey store. A script runs alone, which makes each of them atomic.
-- KEYS[1] is the prefix of all keys. ARGV is the format, the operation, then its arguments.

local prefix = KEYS[1]
local FORMAT = prefix .. 'format'
local RECORDS = prefix .. 'records' -- hash: key to value
local USED = prefix .. 'used'       -- sorted set: key by the time of its last use
local LOG = prefix .. 'log:'        -- one list for each log
local NAMES = prefix .. 'names'     -- sorted set: the logs' names, alphabetically
local ENTRIES = prefix .. 'entries' -- list: "time name" for each entry of any log, oldest first
local SIZE = prefix .. 'size'       -- bytes of keys and values
local BATCH = 500

local call = redis.call
local position = 2

local function argument()
  position = position + 1
  return ARGV[position]
end

local function count()
  return tonumber(argument())
end

local function grow(bytes)
  if bytes ~= 0 then call('INCRBY', SIZE, bytes) end
end

local function drop_record(key)
  call('ZREM', USED, key)
  grow(-#key - call('HSTRLEN', RECORDS, key))
  call('HDEL', RECORDS, key)
end

local function drop_entry(name)
  call('LPOP', ENTRIES)
  grow(-#name - #(call('LPOP', LOG .. name) or ''))
  if call('EXISTS', LOG .. name) == 0 then call('ZREM', NAMES, name) end
end

-- The time of the oldest record or entry, the function that drops it, and its name.
local function oldest()
  local key, used = unpack(call('ZRANGE', USED, 0, 0, 'WITHSCORES'))
  local appended, name = string.match(call('LINDEX', ENTRIES, 0) or '', '^(%d+) (.*)$')
  if key and (not name or tonumber(used) <= tonumber(appended)) then
    return tonumber(used), drop_record, key
  end
  return tonumber(appended), drop_entry, name
end

local function over(cap)
  return tonumber(call('GET', SIZE) or 0) > cap
end

-- Drops up to a limit of what is older than the cutoff or over the cap; 1 if more may remain.
local function trim(cutoff, cap, limit)
  for _ = 1, limit do
    local time, drop, name = oldest()
    if not time then
      call('DEL', SIZE) -- it is wrong if the server has evicted some of our keys
      return 0
    end
    if time >= cutoff and not over(cap) then return 0 end
    drop(name)
  end
  return 1
end

local operations = {}

function operations.open()
  return 0
end

function operations.get()
  local values = {}
  for index = 1, count() do values[index] = call('HGET', RECORDS, argument()) end
  return values
end

function operations.tail()
  local name, first, last = argument(), argument(), argument()
  return call('LRANGE', LOG .. name, first, last)
end

function operations.logs()
  local start = argument()
  return call('ZRANGEBYLEX', NAMES, '[' .. start, '(' .. start .. '\255')
end

function operations.write()
  local now, cap, writer, serial = argument(), count(), argument(), count()
  local is_repeat = serial > 0 and serial <= tonumber(call('HGET', RECORDS, writer) or 0)
  local was_empty = 1 - call('EXISTS', FORMAT)
  -- A server that is out of memory refuses a script's first write or none, so this comes first.
  call('SET', FORMAT, ARGV[1])
  if over(cap) then trim(0, cap, BATCH + #ARGV) end

  local standing, added = {}, 0
  local function put(key, value)
    local before = call('HSTRLEN', RECORDS, key)
    added = added + call('HSET', RECORDS, key, value) * #key + #value - before
  end
  for index = 1, count() do
    local key, value = argument(), argument()
    standing[index] = call('HGET', RECORDS, key)
    if not standing[index] then put(key, value) end
    call('ZADD', USED, now, key)
  end
  if is_repeat then
    grow(added)
    return {was_empty, standing}
  end
  if serial > 0 then
    put(writer, tostring(serial))
    call('ZADD', USED, now, writer)
  end
  for _ = 1, count() do
    local key, amount = argument(), count()
    put(key, string.format('%.0f', amount + tonumber(call('HGET', RECORDS, key) or 0)))
    call('ZADD', USED, now, key)
  end
  for _ = 1, count() do
    local key, value = argument(), argument()
    put(key, value)
    call('ZADD', USED, now, key)
  end
  for _ = 1, count() do
    local name, value = argument(), argument()
    if call('RPUSH', LOG .. name, value) == 1 then call('ZADD', NAMES, 0, name) end
    call('RPUSH', ENTRIES, now .. ' ' .. name)
    added = added + #name + #value
  end
  for _ = 1, count() do call('ZADD', USED, 'XX', now, argument()) end
  grow(added)
  return {was_empty, standing}
end

function operations.sweep()
  local cutoff, cap = count(), count()
  return trim(cutoff, cap, BATCH)
end

function operations.erase()
  for _, name in ipairs(call('ZRANGE', NAMES, 0, -1)) do call('UNLINK', LOG .. name) end
  return call('UNLINK', RECORDS, USED, NAMES, ENTRIES, SIZE, FORMAT)
end

-- Checked on every call: in a rolling upgrade, a newer replica can arrive at any time.
local found = tonumber(call('GET', FORMAT) or 0)
if found > tonumber(ARGV[1]) then
  return redis.error_reply('NEWER the state has format ' .. found)
end
return operations[ARGV[2]]()
