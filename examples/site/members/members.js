import { flag } from "../flags.js";

document.querySelector("#logout")?.addEventListener("click", async () => {
  await fetch("/_newsstand/session", { method: "DELETE" });
  location.reload();
});

const session = await (await fetch("/_newsstand/session")).json();
document.querySelector("#subject")?.append(session.subject);
document.querySelector("#discount")?.append(`${await flag("discount-percent", 0)}%`);
