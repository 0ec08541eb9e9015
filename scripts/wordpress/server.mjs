// Debian's WordPress, PHP and MariaDB, in a temporary folder. PHP listens on loopback, and MariaDB on a Unix socket.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import net from "node:net";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { ROOT, until } from "../../tests/miniflare/harness.mjs";

const WORDPRESS = "/usr/share/wordpress";
const MARIADB = "/usr/sbin/mariadbd";
const PACKAGES = "wordpress wordpress-theme-twentytwentyone php-cli php-mysql mariadb-server";
const PHP_OPTIONS = ["-d", "sendmail_path=/bin/true", "-d", "opcache.enable_cli=1"];

/**
 * Starts a program in a process group of its own, because PHP's server forks. Returns a function that stops it.
 * @param {string} program
 * @param {string[]} options
 */
function daemon(program, options) {
  const env = { ...process.env, PHP_CLI_SERVER_WORKERS: "4" };
  const child = spawn(program, options, { detached: true, stdio: "ignore", env });
  const exited = once(child, "exit");
  const kill = () => void (child.pid && child.exitCode === null && !child.signalCode && process.kill(-child.pid));
  process.on("exit", kill);
  return async () => {
    kill();
    await exited;
  };
}

/** @param {net.NetConnectOpts} address */
const accepts = (address) =>
  new Promise((done) => {
    const socket = net.connect(address, () => done(socket.destroy())).on("error", () => done(false));
  });

async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {net.AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** @typedef {{ home: string, originSecret: string, hookSecret: string, password: string }} Options */

/**
 * @param {Options} options
 * @param {string} socket
 * @param {string} log
 */
const config = ({ home, originSecret, hookSecret }, socket, log) => `<?php
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:${socket}');
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('DISABLE_WP_CRON', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
ini_set('error_log', '${log}');
$table_prefix = 'wp_';

define('WP_HOME', '${home}');
define('WP_SITEURL', '${home}');
define('NEWSSTAND_HOOK_SECRET', '${hookSecret}');
if (hash_equals('${originSecret}', $_SERVER['HTTP_NEWSSTAND_SECRET'] ?? '')) {
    $_SERVER['HTTP_HOST'] = $_SERVER['HTTP_X_FORWARDED_HOST'];
}
require ABSPATH . 'wp-settings.php';
// The day's comments come from one address, within seconds of real time.
add_filter('comment_flood_filter', '__return_false', 20);
`;

/**
 * Installs a site with newsstand's plugin and the content of seed.php, and serves it at `origin`.
 * @param {import("../../tests/miniflare/harness.mjs").Scope} scope
 * @param {Options} options
 */
export async function startWordPress(scope, options) {
  if (![join(WORDPRESS, "wp-content/themes/twentytwentyone"), MARIADB].every((path) => existsSync(path))) {
    throw new Error(`This needs Debian's packages. Run: apt-get install ${PACKAGES}`);
  }
  const folder = mkdtempSync(join(tmpdir(), "newsstand-wordpress-"));
  scope.after(() => rmSync(folder, { recursive: true }));
  const [site, socket, log] = ["site", "mariadb.sock", "php.log"].map((name) => join(folder, name));

  const database = ["--no-defaults", `--datadir=${join(folder, "data")}`, `--user=${userInfo().username}`];
  execFileSync("mariadb-install-db", database, { stdio: "ignore" });
  scope.after(daemon(MARIADB, [...database, `--socket=${socket}`, "--skip-networking", "--skip-grant-tables"]));
  await until(() => accepts({ path: socket }));
  execFileSync("mariadb", ["--no-defaults", `--socket=${socket}`, "--execute=CREATE DATABASE wordpress"]);

  // Debian's tree links to other packages' files. PHP would look for wp-config.php beside a link's target.
  cpSync(WORDPRESS, site, { recursive: true, dereference: true, filter: (path) => existsSync(path) });
  writeFileSync(join(site, "wp-config.php"), config(options, socket, log));
  writeFileSync(log, "");
  const seed = join(ROOT, "scripts/wordpress/seed.php");
  /** @type {{ posts: { id: number, path: string }[], menu: number }} */
  const content = JSON.parse(execFileSync("php", [...PHP_OPTIONS, seed, site, options.password], { encoding: "utf8" }));
  mkdirSync(join(site, "wp-content/mu-plugins"));
  cpSync(join(ROOT, "examples/wordpress-plugin.php"), join(site, "wp-content/mu-plugins/newsstand.php"));

  const port = await freePort();
  let stop = async () => {};
  const start = async () => {
    stop = daemon("php", [...PHP_OPTIONS, "-S", `127.0.0.1:${port}`, "-t", site]);
    await until(() => accepts({ host: "127.0.0.1", port }));
  };
  scope.after(() => stop());
  await start();
  const pluginErrors = () => readFileSync(log, "utf8").match(/^.*(newsstand:|newsstand\.php).*$/gm) ?? [];
  return { origin: `http://127.0.0.1:${port}`, ...content, start, stop: () => stop(), pluginErrors };
}
