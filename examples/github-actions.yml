# Gates the dataset in data/. Save it as .github/workflows/dataset.yml.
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
      - run: recordsmith verify data --strict --html report.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: dataset-report
          path: report.html
