greeting: Hello
cluster: unknown
