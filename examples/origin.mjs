// A slow server-rendered site, for newsstand to stand in front of. Like many real ones, it sends no lifetime:
// the route for /news/* in settings.json supplies one.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

const RENDER_MS = 2000;
const HTML = { "content-type": "text/html; charset=utf-8" };
// While an origin is set, it answers every path that the release lacks, so the 404 page is its to send.
const NOT_FOUND = readFileSync(new URL("site/404.html", import.meta.url));

const newsPage = () => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>News · The Corner Stand</title>
<link rel="stylesheet" href="/style.css">
<link rel="icon" href="/icon.svg">
<header><a href="/">The Corner Stand</a></header>
<main>
  <h1>Printed at ${new Date().toISOString().slice(11, 19)} UTC</h1>
  <p class="lead">The origin took two seconds over this page. Only its first reader had to wait.</p>
  <p>After ten seconds this copy is stale. Reload then, and you still get it at once, while a new one is fetched
  behind the response. Reload again to see the new time.</p>
</main>
</html>
`;

export const origin = createServer((request, response) => {
  if (request.url?.split("?")[0] !== "/news/") response.writeHead(404, HTML).end(NOT_FOUND);
  else setTimeout(() => response.writeHead(200, HTML).end(newsPage()), RENDER_MS);
});
