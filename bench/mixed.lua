-- Mixed traffic on a site from sites.mjs. Arguments: a seed, the number of files, and a token for flags.
local threads = {}
local files, token

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  math.randomseed(tonumber(args[1]))
  files, token, not_found = tonumber(args[2]) - 1, args[3], 0
end

local function one_of(count)
  local n = math.random(count) - 1
  return "/docs/section-" .. n % 50 .. "/page-" .. n .. ".txt"
end

function request()
  local draw, popular, once = math.random(200), one_of(math.min(files, 200)), math.random(1e9)
  if draw <= 1 then return wrk.format("GET", "/missing/" .. once) end
  if draw <= 2 then return wrk.format("GET", "/posts/" .. once) end
  if draw <= 10 then return wrk.format("GET", one_of(files)) end
  if draw <= 14 then
    return wrk.format("POST", "/_newsstand/ofrep/v1/evaluate/flags", { Authorization = "Bearer " .. token }, "{}")
  end
  if draw <= 24 then return wrk.format("GET", popular, { Range = "bytes=100-199" }) end
  if draw <= 34 then return wrk.format("GET", popular, { ["If-None-Match"] = "*" }) end
  if draw <= 54 then return wrk.format("GET", "/posts/" .. once % 20) end
  if draw <= 74 then return wrk.format("GET", "/?visit=" .. once) end
  return wrk.format("GET", popular)
end

-- The origin's 404 has no body. Any other would be a lost file.
function response(status, _, body)
  if status == 404 and body == "" then not_found = not_found + 1 end
end

function done()
  print("Expected 404s: " .. threads[1]:get("not_found"))
end
