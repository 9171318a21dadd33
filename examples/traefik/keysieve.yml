# For Traefik's file provider. forwardAuth cannot fail open: while keysieve is down, so is the route.
http:
  middlewares:
    keysieve:
      forwardAuth:
        address: http://127.0.0.1:8080/v1/gate
        # Forward none of the client's own headers, such as X-Original-URI.
        authRequestHeaders: [Accept]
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
