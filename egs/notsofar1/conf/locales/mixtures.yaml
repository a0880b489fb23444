language: en
prompt_name: English
folders: [Mixtures]
