language: en
prompt_name: English
folders: [LibriSpeechMix]
