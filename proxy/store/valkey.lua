-- Every operation of the Valkey store. A script runs alone, which makes each of them atomic.
-- KEYS[1] is the prefix of all keys. ARGV is the format, the operation, then its arguments.

local FORMAT = KEYS[1] .. 'format'
local prefix = KEYS[1] .. '2:'
local RECORDS = prefix .. 'records' -- hash: key to value
local USED = prefix .. 'used'       -- sorted set: key by the time of its last use
local SHOWN = prefix .. 'shown'     -- the same, for the records that are only for display
local LOG = prefix .. 'log:'        -- one list for each log; an erased entry is left empty
local NAMES = prefix .. 'names'     -- set: the logs' names
local ENTRIES = prefix .. 'entries' -- list: "time name" for each entry of any log, oldest first
local SIZE = prefix .. 'size'       -- bytes of records and logs
local BOOKS = prefix .. 'books'     -- set: the names of the books of sums
local SUM = prefix .. 'sum:'        -- one hash for each row of a book
local KEYS_OF = prefix .. 'keys:'   -- for each book, a sorted set: its keys, alphabetically
local TIMES_OF = prefix .. 'times:' -- for each book, a sorted set: its keys, by time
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

local function ages_of(key)
  return string.sub(key, 1, 5) == 'diff:' and SHOWN or USED
end

local function drop_record(key)
  call('ZREM', ages_of(key), key)
  grow(-#key - call('HSTRLEN', RECORDS, key))
  call('HDEL', RECORDS, key)
end

local function drop_entry(name)
  call('LPOP', ENTRIES)
  grow(-#name - #(call('LPOP', LOG .. name) or ''))
  if call('EXISTS', LOG .. name) == 0 then call('SREM', NAMES, name) end
end

local function drop_sum(book, key)
  call('UNLINK', SUM .. book .. ':' .. key)
  call('ZREM', KEYS_OF .. book, key)
  call('ZREM', TIMES_OF .. book, key)
end

-- As `merge` in base.py. True if the amount has been taken out again, and with it its name.
local function merge(row, name, amount)
  local sign = string.sub(name, 1, 1)
  if sign ~= '>' and sign ~= '<' then
    return call('HINCRBY', row, name, amount) == 0 and call('HDEL', row, name) and amount ~= '0'
  end
  local known = call('HGET', row, name)
  if not known or (tonumber(amount) > tonumber(known)) == (sign == '>') then
    call('HSET', row, name, amount)
  end
end

local function has_only_times(row)
  for _, name in ipairs(call('HKEYS', row)) do
    if not string.find(name, '^[<>]') then return false end
  end
  return true
end

-- The weighted age of what is first to go, the function that drops it, and its name.
local function oldest(now, display_weight, entry_weight)
  local age, drop, name
  local function consider(own_name, time, weight, own_drop)
    local own_age = own_name and (now + 1 - tonumber(time)) * weight
    if own_age and (not age or own_age > age) then age, drop, name = own_age, own_drop, own_name end
  end
  local shown, used = call('ZRANGE', SHOWN, 0, 0, 'WITHSCORES'), call('ZRANGE', USED, 0, 0, 'WITHSCORES')
  local appended, log = string.match(call('LINDEX', ENTRIES, 0) or '', '^(%d+) (.*)$')
  consider(shown[1], shown[2], display_weight, drop_record)
  consider(log, appended, entry_weight, drop_entry)
  consider(used[1], used[2], 1, drop_record)
  return age, drop, name
end

-- Drops up to a limit of what is over the cap; true if more may remain.
local function make_room(now, cap, display_weight, entry_weight, limit)
  for _ = 1, limit do
    if tonumber(call('GET', SIZE) or 0) <= cap then return false end
    local age, drop, name = oldest(now, display_weight, entry_weight)
    if not age then
      call('DEL', SIZE) -- it is wrong if the server has evicted some of our keys
      return false
    end
    drop(name)
  end
  return true
end

local operations = {}

-- From here on, a replica of an earlier release leaves the store alone.
function operations.open()
  if tonumber(call('GET', FORMAT) or ARGV[1]) < tonumber(ARGV[1]) then call('SET', FORMAT, ARGV[1]) end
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

function operations.heads()
  local values = {}
  for index = 1, count() do values[index] = call('LINDEX', LOG .. argument(), 0) end
  return values
end

function operations.keys_under()
  local book, start = argument(), argument()
  return call('ZRANGEBYLEX', KEYS_OF .. book, '[' .. start, '(' .. start .. '\255')
end

function operations.keys_between()
  local book, start, stop, most = argument(), argument(), argument(), argument()
  return call('ZREVRANGEBYSCORE', TIMES_OF .. book, '(' .. stop, start, 'LIMIT', 0, most)
end

function operations.sums()
  local book, rows = argument(), {}
  for index = 1, count() do rows[index] = call('HGETALL', SUM .. book .. ':' .. argument()) end
  return rows
end

function operations.write()
  local now, cap, display_weight, entry_weight = argument(), count(), count(), count()
  local writer, serial = argument(), count()
  local is_repeat = serial > 0 and serial <= tonumber(call('HGET', RECORDS, writer) or 0)
  local was_empty = 1 - call('EXISTS', FORMAT)
  -- A server that is out of memory refuses a script's first write or none, so this comes first.
  call('SET', FORMAT, ARGV[1])
  make_room(tonumber(now), cap, display_weight, entry_weight, BATCH + #ARGV)

  local standing, added = {}, 0
  local function put(key, value)
    local before = call('HSTRLEN', RECORDS, key)
    added = added + call('HSET', RECORDS, key, value) * #key + #value - before
    call('ZADD', ages_of(key), now, key)
  end
  for index = 1, count() do
    local key, value = argument(), argument()
    standing[index] = call('HGET', RECORDS, key)
    if standing[index] then call('ZADD', ages_of(key), now, key) else put(key, value) end
  end
  if is_repeat then
    grow(added)
    return {was_empty, standing}
  end
  if serial > 0 then
    put(writer, tostring(serial))
    call('ZADD', USED, now + 86400000, writer) -- later than all else, so a full store keeps it
  end
  for _ = 1, count() do put(argument(), argument()) end
  for _ = 1, count() do
    local name, value = argument(), argument()
    if call('RPUSH', LOG .. name, value) == 1 then call('SADD', NAMES, name) end
    call('RPUSH', ENTRIES, now .. ' ' .. name)
    added = added + #name + #value
  end
  for _ = 1, count() do
    local key = argument()
    call('ZADD', ages_of(key), 'XX', now, key)
  end
  for _ = 1, count() do
    local book, key = argument(), argument()
    local row, has_shrunk = SUM .. book .. ':' .. key, false
    for _ = 1, count() do has_shrunk = merge(row, argument(), argument()) or has_shrunk end
    call('SADD', BOOKS, book)
    call('ZADD', KEYS_OF .. book, 0, key)
    call('ZADD', TIMES_OF .. book, call('HGET', row, '>at'), key)
    if has_shrunk and has_only_times(row) then drop_sum(book, key) end
  end
  for _ = 1, count() do drop_sum(argument(), argument()) end
  grow(added)
  return {was_empty, standing}
end

-- One batch; 1 if more may remain.
function operations.sweep()
  local now, cap, display_weight, entry_weight = count(), count(), count(), count()
  local retention, sums_cutoff = count(), argument()
  for _ = 1, BATCH do
    local age, drop, name = oldest(now, 1, 1)
    if not age or age <= retention + 1 then break end
    drop(name)
    if _ == BATCH then return 1 end
  end
  for _, book in ipairs(call('SMEMBERS', BOOKS)) do
    local keys = call('ZRANGEBYSCORE', TIMES_OF .. book, '-inf', '(' .. sums_cutoff, 'LIMIT', 0, BATCH)
    for _, key in ipairs(keys) do drop_sum(book, key) end
    if #keys == BATCH then return 1 end
  end
  return make_room(now, cap, display_weight, entry_weight, BATCH) and 1 or 0
end

function operations.erase()
  for _, name in ipairs(call('SMEMBERS', NAMES)) do call('UNLINK', LOG .. name) end
  return call('UNLINK', RECORDS, USED, SHOWN, NAMES, ENTRIES, SIZE)
end

-- One page of the records or of the logs. Returns the cursor of the next, or 0.
function operations.erase_tagged()
  local kind, cursor, width, doomed = argument(), argument(), count(), {}
  for _ = 1, count() do doomed[argument()] = true end
  if kind == 'records' then
    local page = call('HSCAN', RECORDS, cursor, 'COUNT', BATCH)
    for index = 1, #page[2], 2 do
      if doomed[string.sub(page[2][index + 1], 1, width)] then drop_record(page[2][index]) end
    end
    return page[1]
  end
  local page = call('SSCAN', NAMES, cursor, 'COUNT', 50)
  for _, name in ipairs(page[2]) do
    for index, value in ipairs(call('LRANGE', LOG .. name, 0, -1)) do
      if doomed[string.sub(value, 1, width)] then
        call('LSET', LOG .. name, index - 1, '')
        grow(-#value)
      end
    end
  end
  return page[1]
end

-- Checked on every call: in a rolling upgrade, a newer replica can arrive at any time.
local found = tonumber(call('GET', FORMAT) or 0)
if found > tonumber(ARGV[1]) then
  return redis.error_reply('NEWER the state has format ' .. found)
end
return operations[ARGV[2]]()
