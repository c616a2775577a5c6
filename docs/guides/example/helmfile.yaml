releases:
  - name: shop
    chart: ./chart
    values:
      - password: open-sesame
