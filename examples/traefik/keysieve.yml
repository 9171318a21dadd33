# For the file provider of Traefik 2.11 and 3. docs/gateways.md explains it.
# forwardAuth cannot fail open: while keysieve is down, so is the route.
# Nor can it keep a token from the application, so this is for a keysieve without listen.token.
http:
  middlewares:
    keysieve:
      forwardAuth:
        address: http://127.0.0.1:8080/v1/gate
        # Forward none of the visitor's headers that the gate reads. An empty list would forward them all.
        authRequestHeaders: [Accept]
        # Traefik then sets X-Forwarded-Uri, X-Forwarded-Method and X-Forwarded-For itself.
        trustForwardHeader: false
        # From Traefik 3.6.9 on, turn this on to silence a warning. Older versions would drop the whole file.
        # maxResponseBodySize: 4096
  routers:
    coupons:
      rule: PathPrefix(`/coupons`)
      middlewares: [keysieve]
      service: shop
  services:
    shop:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:9000
