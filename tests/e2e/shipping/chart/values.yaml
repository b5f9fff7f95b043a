content: Hello
