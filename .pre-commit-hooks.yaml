- id: exprser-review
  name: exprser review
  description: Check job code and payloads, without importing or running them.
  entry: exprser review
  language: python
  files: \.(py|ipynb|xpr)$
