"""The routes and forms of OpenAI's audio API."""
