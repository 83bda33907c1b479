name: publish

on:
  workflow_run:
    workflows: [test]
    branches: [main]
    types: [completed]

permissions:
  contents: write

concurrency: publish

jobs:
  publish:
    # A pull request can come from a branch called main too.
    if: github.event.workflow_run.conclusion == 'success' && github.event.workflow_run.event == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      PIP_NO_CACHE_DIR: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make html
      # A branch and not an artifact, because Colab can open the downloads only from a branch.
      - name: Push the pages to gh-pages
        env:
          NAME: ${{ github.actor }}
        run: |
          touch _build/html/.nojekyll
          git checkout --orphan gh-pages
          git rm -r --cached --quiet .
          git --work-tree _build/html add --all
          git -c user.name="$NAME" -c user.email="$NAME@users.noreply.github.com" commit --quiet --message "Publish the book"
          git push --force origin gh-pages
