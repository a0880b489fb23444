language: en
prompt_name: English
folders: [Mixer6]
