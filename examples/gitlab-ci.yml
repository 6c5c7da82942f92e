# Gates the dataset in data/. Once that is merged, add this to .gitlab-ci.yml, and set the variable
# RECORDSMITH_URL to the git URL of your copy of recordsmith.
verify-dataset:
  image: python:3.12
  rules:
    - changes: ["data/**/*"]
  script:
    - pip install "git+$RECORDSMITH_URL"
    # The data may grow, but its classes must keep the numbers that they have on the default branch.
    - git fetch --depth 1 origin "$CI_DEFAULT_BRANCH"
    - git cat-file --filters FETCH_HEAD:data/dataset.manifest.json > baseline.json
    - recordsmith verify data --strict --baseline baseline.json --fail-on label-shift --ignore drift --html report.html --junit report.xml
  artifacts:
    when: always
    paths: [report.html]
    reports:
      junit: report.xml
