// A browser carries the fragment of the page that was wanted as far as this one, and never sends it. This adds it to
// each `next`, in which a backslash would be refused.
{
  const withFragment = (/** @type {string} */ next) =>
    next.includes("#") ? next : next + location.hash.replaceAll("\\", "%5C");

  const field = document.querySelector("input");
  if (field) field.value = withFragment(field.value);

  const link = document.querySelector("a");
  if (link) {
    const query = new URLSearchParams(link.search);
    query.set("next", withFragment(query.get("next") ?? "/"));
    link.search = query.toString();
    // This page is replaced, so that Back does not lead forward again.
    if (link.hasAttribute("data-follow")) location.replace(link.href);
  }
}
