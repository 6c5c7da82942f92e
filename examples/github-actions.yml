# Gates the dataset in data/. Once that is merged, save this as .github/workflows/dataset.yml.
name: dataset

on:
  pull_request:
    paths: ["data/**"]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true # Without it the shards are pointer files, and verify says so.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set the repository variable RECORDSMITH_URL to the git URL of your copy of recordsmith.
      - run: pip install "git+$RECORDSMITH_URL"
        env:
          RECORDSMITH_URL: ${{ vars.RECORDSMITH_URL }}
      # The data may grow, but its classes must keep the numbers that they have on the target branch.
      - run: git fetch --depth 1 origin "$GITHUB_BASE_REF"
      - run: git cat-file --filters FETCH_HEAD:data/dataset.manifest.json > baseline.json
      - run: recordsmith verify data --strict --baseline baseline.json --fail-on label-shift --ignore drift --html report.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: dataset-report
          path: report.html
