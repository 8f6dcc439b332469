# Checks that the merged lock is up to date, and that all it names can be fetched and built.
name: Yūsetu merge

on:
  push:
    branches: [main]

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
  install:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: yusetu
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
      - name: Install what is locked
        env:
          # Needed only for the token of a private repository.
          YUSETU_AGE_KEY: ${{ secrets.YUSETU_AGE_KEY }}
        run: yusetu apply --locked
