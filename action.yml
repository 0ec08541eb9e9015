name: newsstand
description: Publish a folder to a newsstand Worker, or preview a pull request

inputs:
  token:
    description: A token that may publish, or for a pull request one that may preview
    required: true
  url:
    description: The site's address. By default, the url in newsstand.toml
  folder:
    description: The built site. By default, the folder in newsstand.toml
  source:
    description: Whose files these are. A publish replaces only its own source's files
  prefix:
    description: The path to publish under, such as /blog
  env:
    description: The environment of newsstand.toml to use, such as staging
  preview:
    description: The name of a preview to make instead of a release. By default, pr-<number> for a pull request
    default: ${{ github.event.pull_request.number && format('pr-{0}', github.event.pull_request.number) || '' }}
  keep-settings:
    description: Whether to leave the site's settings as they are, even if newsstand.toml has some
    default: "false"
  tool:
    description: The path of the newsstand tool. By default, it is downloaded from the release of this action's version
  working-directory:
    description: The folder to run in
    default: .

outputs:
  release:
    description: The number of the live release, unless a preview was made
    value: ${{ steps.publish.outputs.release }}
  preview-url:
    description: The link that opens the preview, if one was made
    value: ${{ steps.publish.outputs.preview-url }}

runs:
  using: composite
  steps:
    # Inputs reach the script as variables, so that none is read as shell code.
    - id: publish
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
      env:
        NEWSSTAND_TOKEN: ${{ inputs.token }}
        NEWSSTAND_URL: ${{ inputs.url }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_PREFIX: ${{ inputs.prefix }}
        INPUT_FOLDER: ${{ inputs.folder }}
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_PREVIEW: ${{ inputs.preview }}
        INPUT_KEEP_SETTINGS: ${{ inputs.keep-settings }}
        INPUT_TOOL: ${{ inputs.tool }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        GH_TOKEN: ${{ github.token }}
