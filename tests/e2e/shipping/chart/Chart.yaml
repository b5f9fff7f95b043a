apiVersion: v2
name: site
description: The objects of a Site, as another tool would make them.
version: 1.0.0
