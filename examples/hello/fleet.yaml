defaultNamespace: hello
