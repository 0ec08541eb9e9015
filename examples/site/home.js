import { flag } from "./flags.js";

document.querySelector("#banner")?.toggleAttribute("hidden", !(await flag("banner", false)));
