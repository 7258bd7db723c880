grant: []
# policy:1: unknown key `grant`; did you mean `grants`?
