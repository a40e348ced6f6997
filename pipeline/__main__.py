from pipeline.cli import start

start()
