mode: observe
mode: enforce
# policy:2: `mode` is given twice
