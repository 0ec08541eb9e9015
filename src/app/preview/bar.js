// Keeps a preview's bar on the page, and keeps what it says true. The script is inside the bar, and declares no global.
(() => {
  const ID = "newsstand-preview";
  const bar = document.currentScript?.parentElement;
  const details = bar?.querySelector("details");
  // A script that loads pages into this one brings their bars too. The first stays, and removes the others.
  if (!bar || !details || document.querySelector(`#${ID}[data-kept]`)) return;
  bar.dataset.kept = "";
  /** Empty once the preview has ended. */
  const name = bar.dataset.name;

  /** @param {string | undefined} current The preview that the browser now gets, or nothing for the live site. */
  const compare = (current) => {
    const note = bar.querySelector("p");
    if (current === name || !note) return;
    const shown = current ? `the preview ${current}` : "the live site";
    note.textContent = `This tab is out of date: the browser now gets ${shown}. Reload the page.`;
    details.open = true;
  };

  // Outside the body, it is not replaced with the body, nor moved by a transform on it.
  const keep = () => {
    for (const other of document.querySelectorAll(`#${ID}:not([data-kept])`)) {
      other.remove();
      compare(other.getAttribute("data-name") ?? "");
    }
    if (bar.parentNode !== document.documentElement) document.documentElement?.append(bar);
  };
  new MutationObserver(keep).observe(document, { childList: true, subtree: true });
  keep();

  // The fold is remembered for the tab. A browser may deny a page its storage, and then each page starts unfolded.
  try {
    if (name && sessionStorage.getItem(ID) === name) details.open = false;
    details.addEventListener("toggle", () => sessionStorage.setItem(ID, details.open ? "" : (name ?? "")));
  } catch {
    details.open = true;
  }

  // All of a host's tabs share one cookie, so each tells the others when it has changed.
  const tabs = new BroadcastChannel(ID);
  tabs.postMessage(name);
  tabs.addEventListener("message", ({ data }) => compare(data));

  // The page may have changed its address since it was served.
  const leave = bar.querySelector("a");
  leave?.addEventListener("click", (event) => {
    leave.search = new URLSearchParams({ next: location.pathname + location.search + location.hash }).toString();
    tabs.postMessage("");
    // The page's own router must not take the link.
    event.stopPropagation();
  });
})();
