// `newsstand deploy` for a checkout: wrangler builds the Worker first. Arguments go to `wrangler deploy`.
import { run, setup } from "./setup.mjs";

setup();
run("node", "npm/cli.mjs", "deploy", ...process.argv.slice(2));
