#!/usr/bin/env bash
# The step of action.yml: gets the tool, publishes or previews a folder, and sets the action's outputs.
set -euo pipefail

tool=${INPUT_TOOL:-}
if [ -z "$tool" ]; then
  # The release workflow names each binary after Node's platform and architecture.
  asset=$(node -p '["newsstand", process.platform, process.arch].join("-") + (process.platform === "win32" ? ".exe" : "")')
  tool=$RUNNER_TEMP/$asset
  if ! gh release download "$ACTION_REF" --repo "$ACTION_REPOSITORY" --pattern "$asset" --output "$tool" --clobber; then
    echo "::error::No release $ACTION_REF has $asset. Use the action at a release's tag, or set its tool input."
    exit 1
  fi
  chmod +x "$tool"
fi

arguments=(publish --json)
[ -z "${INPUT_SOURCE:-}" ] || arguments+=("--source=$INPUT_SOURCE")
[ -z "${INPUT_PREVIEW:-}" ] || arguments+=("--preview=$INPUT_PREVIEW")
[ "${INPUT_KEEP_SETTINGS:-}" != true ] || arguments+=(--keep-settings)
[ -z "${INPUT_FOLDER:-}" ] || arguments+=(-- "$INPUT_FOLDER")

# The result is not printed, because a preview's link lets anyone see the preview.
result=$RUNNER_TEMP/newsstand-result.json
"$tool" "${arguments[@]}" >"$result"
member() { node -p 'JSON.parse(fs.readFileSync(0, "utf8"))[process.argv[1]]' "$1" <"$result"; }

if [ -n "${INPUT_PREVIEW:-}" ]; then
  echo "preview-url=$(member url)" >>"$GITHUB_OUTPUT"
  echo "The preview is ready."
else
  echo "release=$(member release)" >>"$GITHUB_OUTPUT"
  echo "Release $(member release) is live."
fi
