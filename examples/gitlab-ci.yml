# Gates the dataset in data/. Add it to .gitlab-ci.yml, and set the variable RECORDSMITH_URL to the
# git URL of your copy of recordsmith.
verify-dataset:
  image: python:3.12
  rules:
    - changes: ["data/**/*"]
  script:
    - pip install "git+$RECORDSMITH_URL"
    - recordsmith verify data --strict --html report.html --junit report.xml
  artifacts:
    when: always
    paths: [report.html]
    reports:
      junit: report.xml
