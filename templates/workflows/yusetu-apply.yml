# Writes the lock for an author who cannot. A maintainer reads the manifest first, because this runs its servers.
name: Yūsetu apply

on:
  workflow_dispatch:
    inputs:
      branch:
        description: The branch to push the lock to. For a fork, leave it empty and hand the artifact to the author.
        type: string
      commit:
        description: The full id of the commit that you read. Nothing pushed after it is run.
        type: string
        required: true
      real-secrets:
        description: Give its servers the real secrets, not placeholders.
        type: boolean
        default: false

permissions:
  contents: read

env:
  # The folder that holds yusetu.yaml.
  YUSETU_CONFIG: .
  # What `npm install` is given: the address of a tarball, or a Git URL with a commit. Set this repository variable.
  YUSETU_PACKAGE: ${{ vars.YUSETU_PACKAGE }}

defaults:
  run:
    shell: bash

jobs:
  apply:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The identity is a secret of this environment, so without it the machine never holds the key.
    environment: ${{ inputs.real-secrets && 'yusetu' || '' }}
    steps:
      - name: Check the commit
        env:
          COMMIT: ${{ inputs.commit }}
        run: |
          [[ "$COMMIT" =~ ^[0-9a-f]{40}$ ]] || { echo 'Give all 40 digits of a commit: a name can move.' >&2; exit 1; }
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install Yūsetu
        run: |
          npm install --prefix "$RUNNER_TEMP/yusetu" "${YUSETU_PACKAGE:?Set the repository variable YUSETU_PACKAGE}"
          echo "$RUNNER_TEMP/yusetu/node_modules/.bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - name: Apply
        env:
          REAL_SECRETS: ${{ inputs.real-secrets }}
          YUSETU_AGE_KEY: ${{ inputs.real-secrets && secrets.YUSETU_AGE_KEY || '' }}
        run: |
          if [ "$REAL_SECRETS" = true ]; then set --; else set -- --placeholder-secrets; fi
          yusetu apply --yes --format markdown "$@" >> "$GITHUB_STEP_SUMMARY"
      - name: Collect the lock
        run: |
          mkdir -p "$RUNNER_TEMP/result" "$YUSETU_CONFIG/yusetu.pins"
          cp -R "$YUSETU_CONFIG/yusetu.lock" "$YUSETU_CONFIG/yusetu.pins" "$RUNNER_TEMP/result"
      - uses: actions/upload-artifact@v4
        with:
          name: lock
          path: ${{ runner.temp }}/result

  # Another machine, so that the branch's code never meets a token that can write.
  push:
    needs: apply
    if: ${{ inputs.branch && inputs.branch != github.event.repository.default_branch }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          # A push with the default token starts no workflow, so the plan check would have to be started by hand.
          token: ${{ secrets.YUSETU_PUSH_TOKEN || github.token }}
      - uses: actions/download-artifact@v4
        with:
          name: lock
          path: ${{ runner.temp }}/result
      - name: Commit the lock
        id: commit
        run: |
          cd "$YUSETU_CONFIG"
          rm -rf yusetu.lock yusetu.pins
          cp "$RUNNER_TEMP/result/yusetu.lock" .
          if [ -d "$RUNNER_TEMP/result/yusetu.pins" ]; then cp -R "$RUNNER_TEMP/result/yusetu.pins" .; fi
          git add --all .
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message 'Apply the manifest'
          echo 'changed=true' >> "$GITHUB_OUTPUT"
      - name: Push
        if: ${{ steps.commit.outputs.changed }}
        env:
          BRANCH: ${{ inputs.branch }}
          COMMIT: ${{ inputs.commit }}
        run: git push --force-with-lease="refs/heads/$BRANCH:$COMMIT" origin "HEAD:refs/heads/$BRANCH"
