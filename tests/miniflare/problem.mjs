import assert from "node:assert/strict";

/** Asserts that `reply` is a problem document with this status and code, whose detail matches `cause`. */
export function assertProblem(reply, status, code, cause = /\w/) {
  assert.equal(reply.status, status, reply.text.slice(0, 300));
  assert.match(reply.headers["content-type"], /^application\/problem\+json/);
  const problem = reply.json();
  assert.deepEqual([problem.status, problem.code], [status, code]);
  assert.match(problem.detail, cause);
}
