// The site of rates.mjs. pages.lua knows its paths too.
export const PAGES = 20_000;

/** @param {number} n */
const pagePath = (n) => `/docs/section-${Math.floor(n / 100)}/topic-${n}/`;

export const PATHS = Array.from({ length: PAGES }, (_, n) => pagePath(n));
