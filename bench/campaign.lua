-- Makes wrk add a query string that does not come again within a second, so that the microcache never answers.
local requests, sent = {}, 0

function init()
  for n = 1, 100000 do requests[n] = wrk.format("GET", wrk.path .. "?click=" .. n) end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
