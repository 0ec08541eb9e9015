-- Makes wrk ask as a thousand returning visitors, each with an id of their own.
local requests, sent = {}, 0

function init()
  for n = 1, 1000 do
    wrk.headers["Cookie"] = string.format("newsstand-visitor=%032x", n)
    requests[n] = wrk.format()
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
