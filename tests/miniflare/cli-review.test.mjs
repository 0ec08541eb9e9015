// Promotions that keep newer work, and takedowns, from the tool. Each test has a source and a folder of its own.
import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { NEEDS_TERMINAL, folder, tool } from "./cli.mjs";
import { SECRETS } from "./harness.mjs";
import { startRig } from "./rig.mjs";

test("reviewing a draft", async (t) => {
  const site = await startRig(t);
  const newsstand = tool(site, SECRETS.PUBLISH_TOKEN);
  const inAnHour = () => Math.floor(site.now() / 1000) + 3600;
  const publish = (name, files, ...options) => newsstand.ok("publish", folder(t, files), "--source", name, "--prefix", name, ...options);
  const texts = (name) => Promise.all(["price.txt", "news.txt"].map(async (file) => (await site.get(`/${name}/${file}`)).text));

  /** Makes a preview that changes the news, and then corrects the live price. Gives that release. */
  async function launchAndHotfix(name, price = "$10\n") {
    await publish(name, { "price.txt": "$10\n", "news.txt": "old\n" });
    await publish(name, { "price.txt": price, "news.txt": "launch\n" }, "--preview", name);
    return (await site.must("PUT", `files/${name}/price.txt?author=ann&message=Correct`, "$12\n")).release;
  }

  await t.test("diff and promote --dry-run show what would be undone, and --keep-newer keeps it", async () => {
    const hotfix = await launchAndHotfix("a");
    const table = `CHANGE   PATH          NOTE\nchanged  /a/news.txt\nchanged  /a/price.txt  undoes release ${hotfix} by ann: Correct\n`;
    assert.equal(await newsstand.ok("diff", "a"), table);
    assert.match(await newsstand.ok("diff", "a", `${site.url.origin}/a/price.txt`), /\tthe live site\n.*\tthe draft a\n.*\n-\$12\n\+\$10\n$/);
    assert.match(await newsstand.ok("promote", "a", "--dry-run"), /0 added, 2 changed, 0 removed\.\nIt would undo newer work in 1 file/);
    assert.match(await newsstand.ok("promote", "a", "--dry-run", "--keep-newer"), /^kept +\/a\/price\.txt +stays as in .*\nDry run: 0 added, 1 changed/m);
    assert.equal((await newsstand("promote", "a", "--dry-run", "--if-release", hotfix - 1)).status, 3);
    assert.match(await newsstand.fails("promote", "a", "--if-release", hotfix - 1), new RegExp(`${hotfix}`));
    assert.deepEqual(await texts("a"), ["$12\n", "old\n"]);
    await newsstand.ok("promote", "a", "--keep-newer", "--if-release", hotfix);
    assert.deepEqual(await texts("a"), ["$12\n", "launch\n"]);
    assert.match(await newsstand.fails("diff", "a"), /went live on/);
  });

  await t.test("keep_newer in newsstand.toml is the default, and without it a script gets a warning", async () => {
    const inProject = newsstand.in(folder(t, { "newsstand.toml": "keep_newer = true" }));
    await launchAndHotfix("b", "$20\n");
    assert.equal((await inProject("promote", "b", "--dry-run")).status, 3);
    assert.match(await inProject.fails("promote", "b"), /\/b\/price\.txt/);
    await inProject.ok("promote", "b", "--overwrite");
    assert.deepEqual(await texts("b"), ["$20\n", "launch\n"]);

    await launchAndHotfix("c");
    assert.match(await inProject.ok("diff", "c"), /^kept +\/c\/price\.txt +stays as in/m);
    assert.match(await inProject.notices("promote", "c", "--no-keep-newer"), /^warning: .*\/c\/price\.txt/);
    assert.deepEqual(await texts("c"), ["$10\n", "launch\n"]);
    assert.match(await newsstand.fails("publish", folder(t, { a: "" }), "--preview", "x", "--keep-newer"), /to `newsstand promote`/);
  });

  await t.test("on a terminal, a promotion asks before it undoes anything", NEEDS_TERMINAL, async () => {
    const hotfix = await launchAndHotfix("d");
    const declined = await newsstand.answering("n", "promote", "d");
    assert.ok(declined.screen.includes(`in 1 file:\n  /d/price.txt  release ${hotfix} by ann: Correct\n`), declined.screen);
    const overtaken = await newsstand.answering(() => site.must("PUT", "files/d/price.txt", "$13\n").then(() => "y"), "promote", "d");
    assert.deepEqual([declined.status, overtaken.status, await texts("d")], [1, 1, ["$13\n", "old\n"]]);
    assert.equal((await newsstand.answering("n", "promote", "d", "--keep-newer")).status, 0);

    await launchAndHotfix("e", "$20\n");
    assert.equal((await newsstand.answering("y", "promote", "e", "--keep-newer")).status, 0);
    assert.deepEqual([await texts("d"), await texts("e")], [["$13\n", "launch\n"], ["$20\n", "launch\n"]]);
  });

  await t.test("a release names the assets that stay for a day, or withdraws them", async () => {
    const kept = { "a.txt": "a" };
    await publish("f", { ...kept, "1.png": "1", "2.png": "2", "3.png": "3", "page.html": "" });
    assert.match(await publish("f", { ...kept, "2.png": "2", "3.png": "3" }), /^1 removed asset will be served for another day.*\n {2}\/f\/1\.png\nPublished/m);
    assert.equal((await site.get("/f/1.png")).status, 200);
    await publish("f", { ...kept, "3.png": "3" }, "--preview", "f");
    assert.match(await newsstand.ok("promote", "f"), /another day.*\n {2}\/f\/2\.png\n$/);
    assert.doesNotMatch(await publish("f", kept, "--withdraw-assets"), /another day/);
    assert.equal((await site.get("/f/3.png")).status, 404);
  });

  await t.test("a schedule keeps a hotfix, rm names it, and a takedown outlasts it", async () => {
    const files = { "price.txt": "$10\n", "news.txt": "old\n", "leak.html": "leak" };
    await publish("g", files);
    await publish("g", { ...files, "news.txt": "launch\n" }, "--preview", "kept", "--at", inAnHour(), "--keep-newer");
    await site.must("PUT", "files/g/price.txt", "$12\n");
    await publish("h", files);
    await publish("h", { ...files, "new.html": "new" }, "--preview", "spring", "--at", inAnHour());
    assert.match(await newsstand.notices("rm", "/h/leak"), /spring[^]*takedown/);
    await newsstand.ok("put", join(folder(t, { "leak.html": "corrected" }), "leak.html"), "/h/leak.html");

    assert.match(await newsstand.ok("takedown", `${site.url.origin}/h/leak`, "-m", "Legal"), /^Took down \/h\/leak\.html\./);
    assert.match(await newsstand.notices("takedown", "/h/new"), /No live file is at \/h\/new/);
    assert.match(await newsstand.ok("takedown", "--url", site.url.origin, "list"), /^\/h\/leak\.html +\S+Z +Legal$/m);
    await site.advance(3601);
    assert.deepEqual(await texts("g"), ["$12\n", "launch\n"]);
    assert.deepEqual([(await site.get("/h/leak")).status, (await site.get("/h/new")).status], [410, 410]);
    assert.equal(await newsstand.ok("takedown", "end", "/h/leak"), "Ended the takedown of /h/leak.html.\n");
    assert.equal((await site.get("/h/leak")).text, "leak");
    assert.match(await newsstand.fails("takedown", "end", "/h/leak"), /no takedown of \/h\/leak/);
    assert.equal((await newsstand("takedown")).status, 2);
  });
});
