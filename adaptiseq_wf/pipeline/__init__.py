"""From a request to reads in a folder: resolve, plan, make, queue, and the folder's tables."""
