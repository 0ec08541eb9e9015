#!/usr/bin/env bash
# The step of action.yml: gets the tool, publishes or previews a folder, and sets the action's outputs. For a pull
# request that has closed, it discards the preview instead.
set -euo pipefail

# Prints a JavaScript expression, in which `it` is the JSON in a file.
query() { node -p "const it = JSON.parse(fs.readFileSync(0, 'utf8')); $2" <"$1"; }

fail() {
  echo "::error::$1"
  exit 1
}

# GitHub gives no secrets to a pull request from a fork, and Dependabot has secrets of its own.
has_no_secrets='const pr = it.pull_request;
  Boolean(pr) && (pr.head.repo?.full_name !== pr.base.repo.full_name || pr.user.login === "dependabot[bot]")'
if [ -z "${NEWSSTAND_TOKEN:-}" ]; then
  [ "$(query "$GITHUB_EVENT_PATH" "$has_no_secrets")" = true ] || fail "The token is empty. Check the name of its secret."
  echo "::notice::No preview was made, because a pull request from a fork or from Dependabot gets no token."
  exit 0
fi

tool=${INPUT_TOOL:-}
if [ -z "$tool" ]; then
  # The action may be pinned to a commit, so the version comes from its files and not from its ref.
  tag=v$(query "$GITHUB_ACTION_PATH/package.json" it.version)
  # The release workflow names each binary after Node's platform and architecture.
  asset=$(node -p '["newsstand", process.platform, process.arch].join("-") + (process.platform === "win32" ? ".exe" : "")')
  downloads=$RUNNER_TEMP/newsstand-$tag
  tool=$downloads/$asset
  gh release download "$tag" --repo "$ACTION_REPOSITORY" --pattern "$asset" --pattern SHA256SUMS --dir "$downloads" --clobber || true
  [[ -f $tool && -f $downloads/SHA256SUMS ]] ||
    fail "No release $tag with $asset and SHA256SUMS could be downloaded. Use a released version of the action, or set its tool input."
  digest=$(node -p 'crypto.createHash("sha256").update(fs.readFileSync(0)).digest("hex")' <"$tool")
  grep -qxF "$digest  $asset" "$downloads/SHA256SUMS" || fail "$asset does not match the SHA256SUMS of release $tag, so it was not run."
  chmod +x "$tool"
fi

site=(--json)
[ -z "${NEWSSTAND_URL:-}" ] || site+=("--url=$NEWSSTAND_URL")
[ -z "${INPUT_ENV:-}" ] || site+=("--env=$INPUT_ENV")
# The result is not printed, because a preview's link lets anyone see the preview.
result=$RUNNER_TEMP/newsstand-result.json

if [[ -n ${INPUT_PREVIEW:-} && $(query "$GITHUB_EVENT_PATH" 'Boolean(it.pull_request) && it.action === "closed"') = true ]]; then
  if "$tool" drafts discard "${site[@]}" -- "$INPUT_PREVIEW" >"$result" 2>/dev/null; then
    echo "The preview is discarded."
  elif [ "$(query "$result" it.error.code)" = not-found ]; then
    echo "There is no preview to discard."
  else
    fail "$(query "$result" it.error.detail)"
  fi
  exit 0
fi

arguments=(publish "${site[@]}")
[ -z "${INPUT_SOURCE:-}" ] || arguments+=("--source=$INPUT_SOURCE")
[ -z "${INPUT_PREFIX:-}" ] || arguments+=("--prefix=$INPUT_PREFIX")
[ -z "${INPUT_PREVIEW:-}" ] || arguments+=("--preview=$INPUT_PREVIEW")
[ "${INPUT_KEEP_SETTINGS:-}" != true ] || arguments+=(--keep-settings)
[ -z "${INPUT_FOLDER:-}" ] || arguments+=(-- "$INPUT_FOLDER")
"$tool" "${arguments[@]}" >"$result"

if [ -n "${INPUT_PREVIEW:-}" ]; then
  echo "preview-url=$(query "$result" it.url)" >>"$GITHUB_OUTPUT"
  echo "The preview is ready."
else
  release=$(query "$result" it.release)
  echo "release=$release" >>"$GITHUB_OUTPUT"
  echo "Release $release is live."
fi
