import type { Adjustment, Grant, Rates } from '../../../middleware/rate-limit/buckets.js';

/**
 * The rules of `Buckets`, as one atomic step on Redis's clock. It touches one key, so it is safe on a Cluster. That
 * key expires when its buckets would be full again, which is what a missing key means.
 */
export const LIMITER_SCRIPT = `
local perSecond, perMinute = tonumber(ARGV[1]), tonumber(ARGV[2])
local refund, pause, process = tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local pausedHost = ARGV[6]
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local burst = math.max(1, perSecond)

local stored = redis.call('HMGET', KEYS[1], 'at', 'requests', 'tokens', 'pause', 'processes')
local function field(index, default)
  local value = tonumber(stored[index])
  return value and math.abs(value) < math.huge and value or default
end
-- All is relative to 'at', so a clock that is set back, as by a failover, locks nobody out.
local elapsed = math.max(0, now - field(1, now))
local requests = math.min(burst, field(2, burst) + elapsed * perSecond)
-- The seconds left for each host.
local _, before = pcall(cjson.decode, stored[4] or '{}')
if type(before) ~= 'table' then before = {} end
local pauses, longest = {}, pause
for host, seconds in pairs(before) do
  local left = (tonumber(seconds) or 0) - elapsed
  if left > 0 then
    pauses[host], longest = left, math.max(longest, left)
  elseif left + elapsed > 0 then
    requests = math.min(requests, 1 - left * perSecond)
  end
end
if pause > 0 then pauses[pausedHost] = math.max(pauses[pausedHost] or 0, pause) end
local tokens = math.min(perMinute, math.min(perMinute, field(3, perMinute) + elapsed * perMinute / 60) + refund)

local admitted, limit, wait = 0, '', 0
for index = 7, #ARGV, 2 do
  local needed = tonumber(ARGV[index])
  local paused = pauses[ARGV[index + 1]] or 0
  local forRequest = perSecond > 0 and (1 - requests) / perSecond or 0
  local forTokens = perMinute > 0 and (needed - tokens) * 60 / perMinute or 0
  if paused > 0 then
    limit, wait = 'provider', paused
    break
  elseif math.max(forRequest, forTokens) > 1e-6 then
    limit, wait = forTokens > forRequest and 'tokens' or 'requests', math.max(forRequest, forTokens)
    break
  end
  requests, tokens, admitted = requests - 1, tokens - needed, admitted + 1
end

local untilFull = math.max(
  longest + (perSecond > 0 and (burst - (longest > 0 and math.min(1, requests) or requests)) / perSecond or 0),
  perMinute > 0 and (perMinute - tokens) * 60 / perMinute or 0)

-- Each process adds a field beside the five above. Every five seconds they are counted and dropped.
local function present() return redis.call('HLEN', KEYS[1]) - #stored end
local processes = field(5, 1)
if math.floor(now / 5) ~= math.floor(field(1, now) / 5) then
  processes = present()
  redis.call('DEL', KEYS[1])
end
redis.call('HSET', KEYS[1], 'at', now, 'requests', requests, 'tokens', tokens, 'pause', cjson.encode(pauses),
  'processes', processes, process, '')
redis.call('EXPIRE', KEYS[1], math.min(math.ceil(untilFull) + 1, 1e9))
return { admitted, limit, tostring(wait), math.max(processes, present()) }
`;

/** In the script, a rate of 0 means no limit. */
export function scriptArguments(
  process: string,
  rates: Rates,
  change: Adjustment,
  tokens: readonly number[],
  hosts: readonly string[],
): string[] {
  const { maxPerSecond = 0, tokensPerMinute = 0 } = rates;
  const { refundTokens, pauseSeconds, host = '' } = change;
  const calls = tokens.flatMap((reservation, index) => [reservation, hosts[index] ?? '']);
  return [maxPerSecond, tokensPerMinute, refundTokens, pauseSeconds, process, host, ...calls].map(String);
}

type ScriptReply = [admitted: number, limit: 'requests' | 'tokens' | 'provider' | '', wait: string, processes: number];

export function grantOf(reply: unknown): Grant {
  const [admitted, limit, wait, processes] = reply as ScriptReply;
  return { admitted, processes, ...(limit && { blocked: { limit, waitSeconds: Number(wait) } }) };
}
