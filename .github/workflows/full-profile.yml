name: full-profile

# Never for a pull request, which would run a stranger's code on your machine.
on:
  workflow_dispatch:
    inputs:
      chapters:
        description: Chapter numbers, such as "2 10"; all if empty
        default: ""
  schedule:
    - cron: "17 2 1 * *"

permissions:
  contents: read

concurrency: full-profile

jobs:
  reproduce:
    # Without a runner, a scheduled job would wait for a day and then fail.
    if: github.event_name == 'workflow_dispatch' || vars.GPU_RUNNER == 'true'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 720
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Execute the full profile with papermill
        env:
          CHAPTER: ${{ inputs.chapters }}
        run: |
          [[ "$CHAPTER" =~ ^[0-9\ ]*$ ]] || { echo "Give chapter numbers, separated by spaces."; exit 1; }
          make reproduce DEVICE=cuda
      - run: make html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: full-profile
          path: |
            data
            notebooks/*.ipynb
            _build/html
