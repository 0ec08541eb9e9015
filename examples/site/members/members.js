import { flag } from "../flags.js";

document.querySelector("#logout")?.addEventListener("click", async () => {
  const reply = await fetch("/_newsstand/session", { method: "DELETE" }).catch(() => undefined);
  // A 401 means that the session had ended already.
  if (reply?.ok || reply?.status === 401) location.reload();
  else document.querySelector("#failure")?.replaceChildren("Logging out failed, so you are still logged in. Try again.");
});

const session = await (await fetch("/_newsstand/session")).json();
document.querySelector("#subject")?.append(session.subject);
document.querySelector("#discount")?.append(`${await flag("discount-percent", 0)}%`);
