# Gates the dataset in data/. Once that is merged, add this to .gitlab-ci.yml, and set the variable
# RECORDSMITH_URL to the git URL of your copy of recordsmith.
verify-dataset:
  image: python:3.12
  rules:
    # A push to the default branch is compared with what that branch held before.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: ["data/**/*"]
    # Without compare_to, a later push that leaves data/ alone would skip the gate.
    # Before GitLab 17.2, write the branch's name in place of the variable.
    - changes:
        paths: ["data/**/*"]
        compare_to: refs/heads/$CI_DEFAULT_BRANCH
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
