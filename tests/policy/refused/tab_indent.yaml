rules:
	- {name: hijacked}
# policy:2: not valid YAML: indent with spaces
