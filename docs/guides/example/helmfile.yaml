releases:
  - name: shop
    chart: ./chart
    values:
      - password: example
