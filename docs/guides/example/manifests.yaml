apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
        - name: shop
          image: example.com/shop:1.4
          envFrom:
            - secretRef:
                name: shop
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  PASSWORD: open-sesame
