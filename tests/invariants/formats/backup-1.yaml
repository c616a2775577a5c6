apiVersion: v1
kind: List
helmAdoptBackup:
  format: 1
  release:
    name: app
    namespace: production
  records:
    - sh.helm.release.v1.app.v1
    - sh.helm.release.v1.app.v2
items:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: sh.helm.release.v1.app.v1
      namespace: production
      labels:
        modifiedAt: "1798213623"
        name: app
        owner: helm
        status: superseded
        version: "1"
    data:
      release: SDRzSUFBQUFBQUFDLzVTU1M0L1RQQlNHLzBwMHZzVnNrazR1WHd1MU5JdWh6TFFWbHhGbDZMUWxDRG0yazdqMVRiRVRDRlgvTzNLcUtiQmd3Uzdua25QZTg3dytnc0tTQVFKc0RJVEFWYWtCSGFIa2pYVmZLVE5DOTR3Q2dqUk9KMUdTUnVuNE1SbWovMStnT0J0bDJTU2VqclBzNVE1Q0VQZ2ZmNkJNTURlMERvRWxEVGVPYXdVSWxzbzZMRVJBdERTK0NVS3dEcnZXQWdMYkd0WllSaG1GVXdpa3hvM3pnaVZ6bUdLSC9mY2ZGM1dzc2VlcDhTZ1p4UkFDTm54OVNYYXBIeU0wT1FCU3JSQWhPQ2FOd0k1WlFKOHZzeTdKYTEzc0dYRlJNdXF4RkY3NXNCUzJtMWRtTGRjOVNVVlg3SFZGOTNkdmNDcmEzV3RkZlVpbjdVNEs5ZmgwLzIwbUUwSG45NGZ0WmxVL1ZMcGF6c2QxOGZScHNseThGM1N4TW9Xa1AyWnlWZFA1M1dUR2I2dHRPclZGdHU0ZitLMWltYTNlaWwxZExOYUM5T045a1g3djZHWlpsWnRZemFxYkd6aDlDYUhEb3ZYYWo2Y1FMS21aeE0rSGxWejRnZzg4T2ExS1hubGNSQXZkTm9DZ09UT1ZXUEdTV1FjSW9paksxWC9CUjkwMmhLRUFHM1A5RnhLNStvVVZCVjJTcXdOWEZBV3pZYzA3YkhMMWJCSEtWUkI0cmlpd3pEbXVLcHVyUytHc0JnVlhEYU5YdWZyZHdTUWM3TEFHRSsrSmFUUnR5ZkJrVGo4REFBRC8velYzcGp2SEFnQUE=
    type: helm.sh/release.v1
  - apiVersion: v1
    kind: Secret
    metadata:
      name: sh.helm.release.v1.app.v2
      namespace: production
      labels:
        modifiedAt: "1798213623"
        name: app
        owner: helm
        status: deployed
        version: "2"
    data:
      release: SDRzSUFBQUFBQUFDLzRSU1cyL1RNQmo5SzlISHcxNlNMbkdXbGxuYXd5aTdpY3ZFMkxxdUJDSEhkaEszdmlsMkFxWHFmMGZPdEFJUGlEZC8xM08rYzd3RFRSUUhETVJhaUVIbzJnRGVRUzA2NTc4eGJxWFpjZ1lZVUlxbVNZWVNWTnhuQlQ2WjRUU2Y1UGswUFMzeS9QVUtZcERrL3dPenREaEIwOW5KTEF3d0xya2ZXOGZBMFU1WUw0d0dEQSsyNlFqakVUWEtoaWFJd1huaWV3Y1lEaEQ3R0doTE9oL29LdTRKSTU2RTkxLzNETHh6enp2VFNUWkpJUVppeGVLUUhGQllJdzNkQU5hOWxERjRycXdrbmp2QVh3NjdEc2xqVTYwNTlVazIyUklsQSs4UkZKNldiK3hDTGJZVXlhRmFtNGF0TDk0UkpQdlZXOU44UXFmOVNrbDkvM2o1ZmE0eXlhNHVOMC9MdS9hMk1jM05WZEZXancvVG0rdVBrbDNmMlVxeG4zTjExN0tyaStsY25EZFA2TlJWK1dKN0s4NDF6MTN6WHE3YTZub2g2YlpZVitqSHdKWTNUYjFNOWJ3NU80UDkxeGdHSXZ2QWZiZVB3ZEdXSy9KeVdDMWtLSVFnS0dkMExab2dGelhTOUIxZ3FHVFBneHFLYUZGejV3RkRraVNsZmhWOU5uMUhPWTZJdGNmL2tLTFV2M1hGMFpDVmVpTTB3OUY4eFBsQWJLbGZQTUtsanFJZ0xJNGM5MTdveHBYNlVIaW1nNk9qUU9lbzFIOTZpT0xSRUdjSkRhN1l6ckNlamw5bS95c0FBUC8vNlhaQzU4Y0NBQUE9
    type: helm.sh/release.v1
