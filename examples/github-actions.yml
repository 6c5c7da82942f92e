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
      - uses: actions/checkout@v7
        with:
          lfs: true # Without it the shards are pointer files, and verify says so.
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      # Write the URL here: a pull request from a fork does not get the repository's variables.
      - run: pip install "git+$RECORDSMITH_URL"
        env:
          RECORDSMITH_URL: https://example.com/your/recordsmith.git
      # The data may grow, but its classes must keep the numbers that they have on the target branch.
      - run: git fetch --depth 1 origin "$GITHUB_BASE_REF"
      - run: git cat-file --filters FETCH_HEAD:data/dataset.manifest.json > baseline.json
      - run: recordsmith verify data --strict --baseline baseline.json --fail-on label-shift --ignore drift --html report.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: dataset-report
          path: report.html
