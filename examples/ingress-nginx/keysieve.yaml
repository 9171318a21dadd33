# Not run: this was checked against the source of ingress-nginx 1.15. docs/gateways.md explains it.
# It asks the Service of examples/kubernetes/keysieve.yaml.
#
# ingress-nginx forwards a visitor's headers, so this map sets or removes each one that the gate reads.
apiVersion: v1
kind: ConfigMap
metadata:
  name: keysieve-gate
data:
  # Put listen.token here. With a wrong one, every visitor gets a 401.
  Authorization: Bearer TOKEN
  # The gate prefers this to the controller's X-Original-URL, which has the visitor's Host header in it.
  X-Original-URI: $request_uri
  Keysieve-Client: $remote_addr
  Keysieve-Deny: "403"
  Keysieve-Timeout: 100ms
  X-Forwarded-Uri: ""
  X-Forwarded-Method: ""
  Cookie: ""
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    # The name must be whole: nginx does not use the pod's search domains.
    nginx.ingress.kubernetes.io/auth-url: http://keysieve.default.svc.cluster.local:8080/v1/gate
    nginx.ingress.kubernetes.io/auth-proxy-set-headers: default/keysieve-gate
    # The three snippets need allow-snippet-annotations: "true" and annotations-risk-level: Critical in the
    # controller's ConfigMap. Without them, a denial or a refusal is a 403, and requests fail while keysieve is down.
    nginx.ingress.kubernetes.io/auth-snippet: |
      proxy_connect_timeout 100ms;
      proxy_read_timeout 100ms;
      error_page 502 504 = @keysieve_pass;
    nginx.ingress.kubernetes.io/configuration-snippet: |
      auth_request_set $keysieve $upstream_http_keysieve_verdict;
      error_page 403 = @keysieve_stop;
    # Only one Ingress of a host may have this one.
    nginx.ingress.kubernetes.io/server-snippet: |
      location @keysieve_pass {
        return 200;
      }
      location @keysieve_stop {
        if ($keysieve = denied) {
          add_header Cache-Control no-store always;
          return 404;
        }
        if ($keysieve = refused) {
          add_header Cache-Control no-store always;
          add_header Retry-After 1 always;
          return 429;
        }
        return 403;
      }
spec:
  ingressClassName: nginx
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: shop
                port: {number: 80}
