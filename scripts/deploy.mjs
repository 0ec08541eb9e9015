// Deploys with wrangler, which builds first. Arguments go to `wrangler deploy`.
import { local, run, setup } from "./setup.mjs";

setup();
run(local("wrangler"), "deploy", ...process.argv.slice(2));
console.log(`
After a first deploy, the API refuses every call until the Worker has a token. Make one, keep a copy, and set it:

  openssl rand -hex 32
  npm run wrangler -- secret put ADMIN_TOKEN

Secrets outlive deploys, and .dev.vars is never uploaded. docs/deploying.md lists the optional ones.`);
