fullnameOverride: ""
replicas: 1
image:
  repository: example.com/shop
  tag: "1.0"
password: ""  # random if empty
existingSecret: ""
persistence:
  enabled: true
