language: en
prompt_name: English
folders: [AMI]
