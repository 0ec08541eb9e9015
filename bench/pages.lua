-- Makes wrk ask as a browser for the 20,000 pages of peers/pages.js, in a scattered order.
local PAGES = 20000
local requests = {}
local sent = 0
local headers = {
  ["Accept"] = "text/html,*/*;q=0.8",
  ["Accept-Encoding"] = "gzip, deflate, br, zstd",
  ["Accept-Language"] = "en-GB,en;q=0.9",
  ["Cookie"] = "_ga=GA1.1.1234567890.1700000000; theme=dark",
  ["Sec-Fetch-Mode"] = "navigate",
  ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0",
}

function init()
  for n = 1, PAGES do
    -- The stride is prime, so every page comes once.
    local page = (n * 7919) % PAGES
    requests[n] = wrk.format("GET", "/docs/section-" .. math.floor(page / 100) .. "/topic-" .. page .. "/", headers)
  end
end

function request()
  sent = sent + 1
  return requests[sent % PAGES + 1]
end
