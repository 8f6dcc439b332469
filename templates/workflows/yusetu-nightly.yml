# Opens a pull request for newer code, and one for hosted servers whose tools have drifted.
name: Yūsetu nightly

on:
  schedule:
    - cron: 17 3 * * *
  workflow_dispatch:

permissions:
  contents: read

concurrency: yusetu-nightly

env:
  # The folder that holds yusetu.yaml.
  YUSETU_CONFIG: .
  # What `npm install` is given: the address of a tarball, or a Git URL with a commit. Set this repository variable.
  YUSETU_PACKAGE: ${{ vars.YUSETU_PACKAGE }}

defaults:
  run:
    shell: bash

jobs:
  look:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        kind: [upgrades, drift]
    # Upgrades run code that nobody has reviewed, so that machine never holds the identity. A drift check runs none.
    environment: ${{ matrix.kind == 'drift' && 'yusetu' || '' }}
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install Yūsetu
        run: |
          npm install --prefix "$RUNNER_TEMP/yusetu" "${YUSETU_PACKAGE:?Set the repository variable YUSETU_PACKAGE}"
          echo "$RUNNER_TEMP/yusetu/node_modules/.bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Refresh each server
        env:
          KIND: ${{ matrix.kind }}
          YUSETU_AGE_KEY: ${{ matrix.kind == 'drift' && secrets.YUSETU_AGE_KEY || '' }}
        run: |
          yusetu plan --locked > /dev/null
          if [ "$KIND" = drift ]; then set --; else set -- --placeholder-secrets; fi
          chosen='.value.spec | .enabled and (if .url or .builtin then "drift" else "upgrades" end) == env.KIND'
          # One at a time, so that a server that is down holds back no other.
          for server in $(jq --raw-output ".servers | to_entries[] | select($chosen) | .key" "$YUSETU_CONFIG/yusetu.lock"); do
            yusetu apply --yes --upgrade "$server" --refresh "$server" "$@" > /dev/null ||
              echo "::warning::Server $server was not checked. The log says why."
          done
      - name: Collect the lock
        run: |
          mkdir -p "$RUNNER_TEMP/result" "$YUSETU_CONFIG/yusetu.pins"
          cp -R "$YUSETU_CONFIG/yusetu.lock" "$YUSETU_CONFIG/yusetu.pins" "$RUNNER_TEMP/result"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.kind }}
          path: ${{ runner.temp }}/result

  # Another machine, so that the new code never meets a token that can write.
  propose:
    needs: look
    runs-on: ubuntu-latest
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        kind: [upgrades, drift]
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install Yūsetu
        run: |
          npm install --prefix "$RUNNER_TEMP/yusetu" "${YUSETU_PACKAGE:?Set the repository variable YUSETU_PACKAGE}"
          echo "$RUNNER_TEMP/yusetu/node_modules/.bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v4
        with:
          # A push with the default token starts no workflow, so the plan check would have to be started by hand.
          token: ${{ secrets.YUSETU_PUSH_TOKEN || github.token }}
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.kind }}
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
            commit --message 'Update the lock'
          echo 'changed=true' >> "$GITHUB_OUTPUT"
      - name: Open the pull request
        if: ${{ steps.commit.outputs.changed }}
        env:
          GH_TOKEN: ${{ secrets.YUSETU_PUSH_TOKEN || github.token }}
          KIND: ${{ matrix.kind }}
        run: |
          branch="yusetu/$KIND"
          yusetu plan --base 'HEAD^' --locked --format markdown > "$RUNNER_TEMP/plan.md"
          git push --force origin "HEAD:refs/heads/$branch"
          number=$(gh pr list --head "$branch" --json number,isCrossRepository --jq 'map(select(.isCrossRepository | not))[0].number // ""')
          if [ -n "$number" ]; then
            gh pr edit "$number" --body-file "$RUNNER_TEMP/plan.md"
          else
            gh pr create --head "$branch" --title "MCP servers: $KIND" --body-file "$RUNNER_TEMP/plan.md"
          fi
